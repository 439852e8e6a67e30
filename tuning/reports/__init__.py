"""Tables, figures and pages, made from the files in a folder without Ray."""
