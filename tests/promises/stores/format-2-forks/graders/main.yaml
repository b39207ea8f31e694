scenario: late-order
checks:
  - calls_tool: order_status
  - does_not_call: cancel_order
  - max_rounds: 3
