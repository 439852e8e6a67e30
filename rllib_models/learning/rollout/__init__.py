"""Playing episodes, and the record of them that everything else reads."""
