# Every key of version 1 but shape and tenants.
version: 1
defaults: {rate: 100G, delay: 1us, link: [llr, pfc], buffer: 512K, queue: 256K, ecn: [20K, 80K, 0.2], loss: 1e-6, detect: 5ms}
hosts: [east08..09, west0..1]
switches:
  - leaf0..1
  - {name: spine0..1, latency: 500ns}
links:
  - east08..09:leaf0
  - [west0..1, leaf1]
  - &uplinks {between: leaf0..1:spine0, count: 2, rate: 50 Gb/s}
  - {<<: *uplinks, between: leaf0..1:spine1, delay: 0}
tune:
  - {links: leaf1:spine1:0, loss: 0.1%, burst: 4, ber: 1e-9}
  - {links: west1, link: none, buffer: 64K, queue: 32K, ecn: off, delay: 0.5 ms}
routes:
  - {at: leaf0, to: west1, via: spine1}
  - {at: leaf1, to: leaf0, via: [spine0, spine1]}
timeline:
  - {at: 50ms, cut: leaf0:spine0, for: 200ms}
  - {at: 1s, blackhole: spine1}
  - {at: 2s, degrade: leaf1:spine0:1, loss: 0.01, burst: 2, ber: 1e-7}
  - {at: 3s, restore: spine1}
