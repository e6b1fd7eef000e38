"""Benchmarks by topic. Each module has `JOBS`: functions that yield a header and then rows."""
