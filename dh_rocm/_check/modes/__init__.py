"""What is checked: the trees of a build, files that were named, or installed packages."""
