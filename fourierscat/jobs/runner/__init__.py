"""Running a job over many files, resumably."""
