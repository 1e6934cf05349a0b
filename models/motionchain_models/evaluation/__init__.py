"""Measure a bundle, on subjects and wordings that training never sees."""
