# Goes round `rounds` times, with one worker step in each. The job ends with {n: rounds}.
app:
  id: cycle
  version: '1'
  graphs:
    - subscribes: cycle.run
      expire: 600
      activities:
        start: { type: trigger }
        top: { type: hook, output: { maps: { n: 0 } } }
        step:
          type: worker
          topic: bench.step
          input: { maps: { n: '{top.output.data.n}', pad: '' } }
          job: { maps: { n: '{$self.output.data.n}' } }
        again: { type: cycle, ancestor: top, input: { maps: { n: '{step.output.data.n}' } } }
      transitions:
        start: [ { to: top } ]
        top: [ { to: step } ]
        step:
          - to: again
            conditions:
              match:
                - expected: true
                  actual:
                    '@pipe':
                      - ['{step.output.data.n}', '{start.output.data.rounds}']
                      - ['{@number.lt}']
