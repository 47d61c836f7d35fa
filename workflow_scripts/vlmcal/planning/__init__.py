"""What the Snakefile works out while it loads: jobs, their settings and their names."""
