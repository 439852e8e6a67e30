"""Many runs side by side: comparisons, and the reproduction of the paper."""
