speed {{speed}}
angle {{angle}}
