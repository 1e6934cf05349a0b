"""The WebSocket server, and the web page that it serves."""
