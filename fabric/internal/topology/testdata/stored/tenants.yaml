shape: leafspine:2,1,3
tenants:
  - {name: red, hosts: [host0, host3], share: 3}
  - {name: blue, hosts: [host1..2, host4..5]}
