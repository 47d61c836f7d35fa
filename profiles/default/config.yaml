# Snakemake applies this to every run. A flag on the command line overrides its line.
cores: all
keep-going: true        # one model's failure does not stop the others
rerun-incomplete: true  # outputs are written whole, so an interrupted job is simply run again
max-checksum-file-size: 4GB  # below this, a new time stamp on the same bytes reruns nothing
