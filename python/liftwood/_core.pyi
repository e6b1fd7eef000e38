"""The Rust engine."""
