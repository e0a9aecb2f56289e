"""What makes a finding. judge.py runs the rules that every mode shares."""
