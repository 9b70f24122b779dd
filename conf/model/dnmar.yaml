# Fixed penalties for facts missing in the text (MIT) and in the database (MID).
name: dnmar
alpha_MIT: 10000
alpha_MID: 2
