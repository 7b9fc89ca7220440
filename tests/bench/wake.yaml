app:
  id: wake
  version: '1'
  graphs:
    - subscribes: wake.run
      publishes: wake.done
      activities:
        begin:
          type: trigger
        review:
          type: hook
          escalation:
            role: clerk
          job:
            maps:
              row: '{$self.hook.data.row}'
      transitions:
        begin:
          - to: review
