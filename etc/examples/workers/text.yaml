# One job, four workers side by side, each in another language.
app:
  id: text
  version: '1'
  graphs:
    - subscribes: text.study
      activities:
        start:
          type: trigger
        checksum:
          type: worker
          topic: text.checksum
          input:
            maps:
              text: '{start.output.data.text}'
          job:
            maps:
              sha256: '{$self.output.data.sha256}'
        words:
          type: worker
          topic: text.words
          input:
            maps:
              text: '{start.output.data.text}'
          job:
            maps:
              words: '{$self.output.data.words}'
        shout:
          type: worker
          topic: text.shout
          input:
            maps:
              text: '{start.output.data.text}'
          job:
            maps:
              shouted: '{$self.output.data.text}'
        measure:
          type: worker
          topic: text.measure
          input:
            maps:
              text: '{start.output.data.text}'
          job:
            maps:
              bytes: '{$self.output.data.bytes}'
      transitions:
        start:
          - to: checksum
          - to: words
          - to: shout
          - to: measure
