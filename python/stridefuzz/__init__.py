"""The part of stridefuzz that runs in Python. It runs programs and observes; the harness judges."""
