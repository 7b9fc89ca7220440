# Sleeps until the instant `at`, in milliseconds since 1970.
app:
  id: flood
  version: '1'
  graphs:
    - subscribes: flood.run
      expire: 600
      activities:
        start: { type: trigger }
        nap:
          type: hook
          sleep:
            '@pipe':
              - ['{start.output.data.at}', '{@date.now}']
              - ['{@math.subtract}', 1000]
              - ['{@math.divide}']
      transitions:
        start: [ { to: nap } ]
