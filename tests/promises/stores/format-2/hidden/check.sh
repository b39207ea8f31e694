grep -q "a + b" src/calc.py || { echo 1 failed; exit 1; }
