# What tests/releases/record parks: a graph for each kind of wait. Every job ends with the `n` that
# it was started with, once its wait is over.
app:
  id: kept
  version: '1'
  topics: [ { name: limited, concurrency: 1 } ]
  graphs:
    - subscribes: task
      expire: -1
      activities:
        task_start:
          type: trigger
          stats:
            key: all
            granularity: infinity
            measures: [ { measure: count, target: '{$self.input.data.topic}' } ]
        task_work:
          type: worker
          topic: '{task_start.output.data.topic}'
          timeout: 36500d
          retry: { maximumAttempts: 2, initialInterval: 10s, backoffCoefficient: 1, codes: [503] }
          input: { maps: { n: '{task_start.output.data.n}' } }
          job: &keep { maps: { n: '{$self.output.data.n}' } }
      transitions:
        task_start: [ { to: task_work } ]

    - subscribes: timer
      activities:
        timer_start: { type: trigger, job: *keep }
        timer_wait: { type: hook, sleep: 10s }
      transitions:
        timer_start: [ { to: timer_wait } ]

    - subscribes: signal
      activities:
        signal_start: { type: trigger }
        signal_wait: { type: hook, sleep: 36500d, job: &heard { maps: { n: '{$self.hook.data.n}' } } }
      transitions:
        signal_start: [ { to: signal_wait } ]
      hooks:
        go:
          - to: signal_wait
            conditions:
              match: [ { expected: '{$job.metadata.jid}', actual: '{$self.hook.data.id}' } ]

    - subscribes: child
      activities:
        child_start: { type: trigger }
        child_wait:
          type: await
          topic: task
          input: { maps: { n: '{child_start.output.data.n}', topic: idle } }
          job: *keep
      transitions:
        child_start: [ { to: child_wait } ]

    - subscribes: join
      activities:
        join_start: { type: trigger }
        join_fast: { type: hook, output: { maps: { n: '{join_start.output.data.n}' } } }
        join_slow: { type: worker, topic: idle }
        join_both: { type: hook, join: all, job: { maps: { n: '{join_fast.output.data.n}' } } }
      transitions:
        join_start: [ { to: join_fast }, { to: join_slow } ]
        join_fast: [ { to: join_both } ]
        join_slow: [ { to: join_both, conditions: { code: 200 } } ]

    - subscribes: each
      activities:
        each_start: { type: trigger }
        each_work:
          type: worker
          topic: items
          each: { items: [ '{each_start.output.data.n}', 0, 0, 0 ], concurrency: 1 }
          input: { maps: { n: '{$item}' } }
          job: { maps: { n: '{$self.output.data.items.0.n}' } }
      transitions:
        each_start: [ { to: each_work } ]

    - subscribes: concurrency
      concurrency: { limit: 1 }
      activities:
        concurrency_start: { type: trigger, job: *keep }
        concurrency_work: { type: worker, topic: idle }
      transitions:
        concurrency_start: [ { to: concurrency_work } ]

    - subscribes: rate
      activities:
        rate_start: { type: trigger, job: *keep }
        rate_work: { type: worker, topic: idle, rate: { limit: 1, per: 10s } }
      transitions:
        rate_start: [ { to: rate_work } ]

    - subscribes: compensation
      activities:
        compensation_start: { type: trigger, job: *keep }
        compensation_work: { type: worker, topic: undoable, compensate: { topic: idle } }
        compensation_quit: { type: interrupt, compensate: true }
      transitions:
        compensation_start: [ { to: compensation_work } ]
        compensation_work: [ { to: compensation_quit, conditions: { code: 200 } } ]

    - subscribes: escalation
      activities:
        escalation_start: { type: trigger }
        escalation_wait:
          type: hook
          sleep: 36500d
          escalation: { role: clerk, form: { required: [n] } }
          job: *heard
      transitions:
        escalation_start: [ { to: escalation_wait } ]

    - subscribes: batch
      activities:
        batch_start: { type: trigger }
        batch_wait:
          type: hook
          escalation: { role: clerk, batch: [first, second] }
          job: { maps: { n: '{$self.hook.data.first.n}' } }
      transitions:
        batch_start: [ { to: batch_wait } ]

    - subscribes: race
      activities:
        race_start: { type: trigger, job: *keep }
        race_work: { type: worker, topic: idle }
        race_wait: { type: hook, sleep: 36500d }
        race_won: { type: hook, join: first }
      transitions:
        race_start: [ { to: race_work }, { to: race_wait } ]
        race_work: [ { to: race_won } ]
        race_wait: [ { to: race_won } ]

    - subscribes: debounce
      debounce: { period: 10s }
      activities:
        debounce_start: { type: trigger, job: *keep }

    - subscribes: singleton
      singleton: { conflict: skip }
      activities:
        singleton_start: { type: trigger, job: *keep }
        singleton_work: { type: worker, topic: idle }
      transitions:
        singleton_start: [ { to: singleton_work } ]

    - subscribes: instant
      activities:
        instant_start: { type: trigger, job: *keep }

    - subscribes: handler
      events: [ escalation.resolved ]
      activities:
        handler_start: { type: trigger }

    - subscribes: schedule
      schedule: { cron: '0 0 1 1 *', data: { n: 7 } }
      activities:
        schedule_start: { type: trigger, job: *keep }
