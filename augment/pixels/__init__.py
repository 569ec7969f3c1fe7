"""Carries out fused steps on pixels."""
