"""imgaug's augmenters, translated into steps that can be fused."""
