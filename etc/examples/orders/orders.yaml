# Reserve the stock and charge the card. Then ship, or give the stock back if the card is declined.
#
#   hotmeshctl run order.place '{"order": "order-1", "item": "kettle", "quantity": 2, "cents": 1999}'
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
          - to: charge
            conditions: { code: 200 }
        charge:
          - to: ship
            conditions: { code: 200 }
          - to: release
            conditions: { code: 402 }
