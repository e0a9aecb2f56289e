"""From the install trees of several targets to the one tree that debhelper expects, and back to each file's origin."""
