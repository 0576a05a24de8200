"""What changed between two sets of requests. `docs/diagnosis.md` explains the method.

`visits` files spans by call and context, `signals` measures them, `changes` tests each signal, `blame` finds who is
behind a change, `suspects` ranks them, and `attributes` and `reasons` explain them. `verdict` runs these steps.
"""
