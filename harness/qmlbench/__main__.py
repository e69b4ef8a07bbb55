from qmlbench.cli import main

main()
