"""The networks. One implementation serves every preset."""
