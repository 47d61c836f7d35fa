"""Label a folder of photos on a page, the most useful ones first."""
