"""The options of nova.conf that decide where a server lands, and a reader of that file."""
