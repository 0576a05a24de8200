"""What changed between two sets of requests. `docs/diagnosis.md` explains the method.

`visits` files spans by call and context, `signals` measures them, `changes` tests each signal, and `suspects` turns
the changes into blame, with `attributes` and `reasons` to explain it. `verdict` runs these steps.
"""
