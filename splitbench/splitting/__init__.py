"""Splitters: each turns a block of tests into training views, proxies and weights."""
