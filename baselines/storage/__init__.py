"""What is kept on disk: a folder's lock, settings and logs; who a player is; and migrations."""
