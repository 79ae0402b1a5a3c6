# Made-up flow sizes: mostly short, with most of the bytes in the few long ones.
# BYTES PERCENT
100 0
1000 50
10000 80
100000 95
1000000 100
