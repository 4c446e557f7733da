speed {{speed}}
