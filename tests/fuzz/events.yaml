# The app whose jobs the "event" target sends events to. Its first turn opens a run of each kind.
app:
  id: fuzz
  version: '1'
  graphs:
    - subscribes: main
      publishes: done
      expire: '{$job.data.work.expire}'
      activities:
        start: { type: trigger, stats: { id: '{$self.input.data.id}' } }
        round: { type: hook }
        work:
          type: worker
          topic: work
          retry: { '500': [2] }
          emit: '{$self.output.data.emit}'
          persist: '{$self.output.data.persist}'
          job:
            maps:
              work: '{$self.output.data}'
              error: '{$self.output.metadata.$error}'
              slots[3]: '{$self.output.data.slots}'
              fields[_]: '{$self.output.data}'
        relay:
          type: worker
          topic: '{work.output.data.topic}'
          input: { maps: { maximumAttempts: '{work.output.data.n}', initialInterval: '{work.output.data.s}' } }
        again: { type: cycle, ancestor: round }
        child: { type: await, topic: child, job: { maps: { child: '{$self.output.data}' } } }
        wait: { type: hook, sleep: 5, job: { maps: { heard: '{$self.hook.data}' } } }
        nap: { type: hook, sleep: '{wait.hook.data.s}' }
        tell: { type: signal, topic: news, signal: { maps: { id: '{wait.hook.data.id}' } } }
        stop:
          type: interrupt
          target: '{wait.hook.data.target}'
          code: '{wait.hook.data.code}'
          expire: '{wait.hook.data.s}'
          descend: true
      transitions:
        start: [ { to: round }, { to: child }, { to: wait } ]
        round: [ { to: work } ]
        work: [ { to: again, conditions: { code: 201 } }, { to: relay, conditions: { code: 200 } } ]
        wait: [ { to: nap }, { to: tell }, { to: stop, conditions: { code: 410 } } ]
      hooks:
        news:
          - to: wait
            conditions: { match: [ { expected: '{$job.metadata.jid}', actual: '{$self.hook.data.id}' } ] }
    - subscribes: child
      activities:
        born: { type: trigger, stats: { id: '{$self.input.data.id}', parent: '{$self.input.data.parent}' } }
        chore: { type: worker, topic: work }
      transitions:
        born: [ { to: chore } ]
