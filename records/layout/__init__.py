"""What each feature of a record means, told from the features' names."""
