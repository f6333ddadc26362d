"""`hessnet explore`. The server draws every view from the core's numbers; the page shows them."""
