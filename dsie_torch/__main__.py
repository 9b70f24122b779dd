from dsie_torch.cli.main import main

if __name__ == "__main__":
    main()
