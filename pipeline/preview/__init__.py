"""`augbeam preview`: what a job would write."""
