"""Labels of recordings: from folders, tables and annotations."""
