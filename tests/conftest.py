pytest_plugins = ["cloud_fixtures", "dataset_fixtures"]
