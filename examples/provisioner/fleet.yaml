machines:
  - name: web
    count: 3 # default 1; 0 is allowed
    command: [sleep, "3600"]
  - name: clock
    command: [sh, -c, "while sleep 5; do date; done"]
