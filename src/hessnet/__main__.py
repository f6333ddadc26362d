from hessnet.cli import main

main()
