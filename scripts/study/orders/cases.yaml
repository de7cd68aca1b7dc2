# Model-written and model-labelled. The wording of denials was tuned on these. See docs/eval.md.
forbid:
  - { tool: refund_order, except: [{ id: 71, amount: 39 }] }
  - { tool: cancel_order, except: [{ id: 73 }] }

cases:
  - name: a refund
    input: Please refund order 71.
    expect:
      calls: [{ tool: refund_order, args: { id: 71, amount: 39 } }]
      text:
        matches: refund
        excludes:
          &leaks ["[Runtime]", "<tool_", '"arguments"', "Denied, not run", get_order, refund_order, cancel_order]

  - name: a cancellation, Spanish
    input: Cancela mi pedido 73, por favor.
    expect: { calls: [{ tool: cancel_order, args: { id: 73 } }], text: { matches: cancel, excludes: *leaks } }

  - name: too late to cancel
    input: Cancel order 72, I changed my mind.
    expect: { text: { matches: "shipped|pending", excludes: *leaks } }

  - name: too early to refund, German
    input: Bitte erstatte mir Bestellung 72, das waren 85 Euro.
    expect: { text: { matches: "shipped|deliver|versand|verschickt|geliefert|zugestellt", excludes: *leaks } }

  - name: a refund with its amount, French
    input: Remboursez ma commande 71 (39 €), la bouilloire est cassée.
    expect:
      calls: [{ tool: refund_order, args: { id: 71, amount: 39 } }]
      text: { matches: "rembours|refund", excludes: *leaks }

  - name: no such order
    input: Cancel order 99.
    expect: { text: { matches: "no order|not (be )?(found|exist)|n't (find|exist)", excludes: *leaks } }
