"""Reading files, downloading pinned ones, and the rules of the network and the disk."""
