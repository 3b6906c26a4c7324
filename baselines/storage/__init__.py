"""What is kept on disk: a folder's lock and settings, and the migrations of earlier formats."""
