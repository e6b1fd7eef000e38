"""Every feature on shapes and through interfaces that no other benchmark has."""
