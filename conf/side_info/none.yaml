popularity: false
alignment: false
