"""What the course site and the marking page show and do. web/ puts it on the network."""
