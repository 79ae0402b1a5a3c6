shape: fattree:4
