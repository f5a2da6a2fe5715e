"""Reading what agent hosts and other programs leave behind, and picking out what may be worth keeping."""
