# Reserve the stock, wait for a manager's approval, and charge the card. Then ship, or give the stock
# back if the manager or the card says no.
#
#   hotmeshctl start order.place '{"order": "order-1", "item": "kettle", "quantity": 2, "cents": 1999}'
#   hotmeshctl inbox
#   hotmeshctl resolve ID '{"approved": true}'
app:
  id: orders
  version: '1'
  graphs:
    - subscribes: order.place
      publishes: order.placed
      expire: 3600

      activities:
        order:
          type: trigger
          stats:
            id: '{$self.input.data.order}'   # the job's id, so an order cannot be placed twice

        reserve:
          type: worker
          topic: stock.reserve
          input:
            maps:
              item: '{order.output.data.item}'
              quantity: '{order.output.data.quantity}'

        approve:
          type: hook
          sleep: 3d                          # no answer by then is a no
          escalation:
            role: manager
            type: order
            description: '{order.output.data.item}'
            metadata:
              order: '{$job.metadata.jid}'

        charge:
          type: worker
          topic: card.charge
          input:
            maps:
              cents:
                '@pipe':
                  - ['{order.output.data.cents}', '{order.output.data.quantity}']
                  - ['{@math.multiply}']

        ship:
          type: worker
          topic: parcel.ship
          input:
            maps:
              order: '{$job.metadata.jid}'
          job:
            maps:
              outcome: shipped
              charged: '{charge.output.data.amount}'
              tracking: '{$self.output.data.tracking}'

        release:
          type: worker
          topic: stock.release
          input:
            maps:
              reservation: '{reserve.output.data.reservation}'
          job:
            maps:
              outcome: declined

      transitions:
        order:
          - to: reserve
        reserve:
          - to: approve
            conditions: { code: 200 }
        approve:
          - to: charge
            conditions:
              match:
                - { expected: true, actual: '{approve.hook.data.approved}' }
          - to: release
            conditions:
              code: [200, 410]               # 410: the escalation was cancelled
              match:
                - expected: false
                  actual:
                    '@pipe':
                      - ['{approve.hook.data.approved}', true]
                      - ['{@conditional.strict_equality}']
        charge:
          - to: ship
            conditions: { code: 200 }
          - to: release
            conditions: { code: 402 }
