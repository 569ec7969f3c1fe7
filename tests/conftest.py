pytest_plugins = ["cloud_fixtures"]
