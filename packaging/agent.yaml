# Copy this to /etc/splitkey/agent.yaml, edit it, and run `splitkey-agent check --config /etc/splitkey/agent.yaml`.
nats:
  servers: [nats://127.0.0.1:4222]
  # auth: {credsFile: /etc/splitkey/device.creds}
space: demo
key: com_example_kiosk.berlin.lobby
stateDir: /var/lib/splitkey
presence: 30s
# trust: ["ed25519:..."]
# enroll: true
files:
  - {path: /etc/kiosk/config.json, mode: "0644"}
apply: {run: [systemctl, reload, kiosk], timeout: 60s}
check: {run: [systemctl, is-active, kiosk], every: 30s, within: 60s}
once: [{when: /rebootAt, run: [systemctl, reboot]}]
teardown: {run: [systemctl, stop, kiosk]}
