"""The 11 attributes of OTB-100's sequences, as Wu, Lim and Yang assigned them (TPAMI 2015)."""

_SEQUENCES = {
    "illumination variation": """
        Basketball Box Car1 Car2 Car24 Car4 CarDark Coke Crowds David Doll FaceOcc2 Fish Human2
        Human7 Human8 Human9 Ironman KiteSurf Lemming Liquor Man Matrix Mhyang MotorRolling Shaking
        Singer1 Singer2 Skating1 Skiing Soccer Sylvester Tiger1 Tiger2 Trans Trellis Woman
    """,
    "scale variation": """
        Biker BlurBody BlurCar2 BlurOwl Board Box Boy Car1 Car24 Car4 CarScale ClifBar Couple
        Crossing Dancer David Diving Dog Dog1 Doll DragonBaby Dudek Fleetface Freeman1 Freeman3
        Freeman4 Girl Girl2 Gym Human2 Human3 Human5 Human6 Human7 Human8 Human9 Ironman Jump
        Lemming Liquor Matrix MotorRolling Panda RedTeam Rubik Shaking Singer1 Skater Skater2
        Skating1 Skating2-1 Skating2-2 Skiing Soccer Surfer Toy Trans Trellis Twinnings Vase Walking
        Walking2 Woman
    """,
    "occlusion": """
        Basketball Biker Bird2 Bolt Box CarScale ClifBar Coke Coupon David David3 Doll DragonBaby
        Dudek FaceOcc1 FaceOcc2 Football Freeman4 Girl Girl2 Human3 Human5 Human6 Human7 Ironman
        Jogging-1 Jogging-2 Jump KiteSurf Lemming Liquor Matrix Panda RedTeam Rubik Singer1 Skating1
        Skating2-1 Skating2-2 Soccer Subway Suv Tiger1 Tiger2 Trans Walking Walking2 Woman
    """,
    "deformation": """
        Basketball Bird1 Bird2 BlurBody Bolt Bolt2 Couple Crossing Crowds Dancer Dancer2 David
        David3 Diving Dog Dudek Fleetface Girl2 Gym Human3 Human5 Human6 Human7 Human8 Human9
        Jogging-1 Jogging-2 Jump Mhyang Panda Singer2 Skater Skater2 Skating1 Skating2-1 Skating2-2
        Skiing Subway Tiger1 Tiger2 Trans Walking Woman
    """,
    "motion blur": """
        Biker BlurBody BlurCar1 BlurCar2 BlurCar3 BlurCar4 BlurFace BlurOwl Board Box Boy ClifBar
        David Deer DragonBaby Fleetface Girl2 Human2 Human7 Human9 Ironman Jump Jumping Liquor
        MotorRolling Soccer Tiger1 Tiger2 Woman
    """,
    "fast motion": """
        Biker Bird1 Bird2 BlurBody BlurCar1 BlurCar2 BlurCar3 BlurCar4 BlurFace BlurOwl Board Boy
        CarScale ClifBar Coke Couple Deer DragonBaby Dudek Fleetface Human6 Human7 Human9 Ironman
        Jumping Lemming Liquor Matrix MotorRolling Skater2 Skating2-1 Skating2-2 Soccer Surfer
        Tiger1 Tiger2 Toy Vase Woman
    """,
    "in-plane rotation": """
        Bird2 BlurBody BlurFace BlurOwl Bolt Box Boy CarScale ClifBar Coke Dancer David David2 Deer
        Diving Dog1 Doll DragonBaby Dudek FaceOcc2 Fleetface Football Football1 Freeman1 Freeman3
        Freeman4 Girl Gym Ironman Jump KiteSurf Matrix MotorRolling MountainBike Panda RedTeam Rubik
        Shaking Singer2 Skater Skater2 Skiing Soccer Surfer Suv Sylvester Tiger1 Tiger2 Toy Trellis
        Vase
    """,
    "out-of-plane rotation": """
        Basketball Biker Bird2 Board Bolt Box Boy CarScale Coke Couple Dancer David David2 David3
        Dog Dog1 Doll DragonBaby Dudek FaceOcc2 Fleetface Football Football1 Freeman1 Freeman3
        Freeman4 Girl Girl2 Gym Human2 Human3 Human6 Ironman Jogging-1 Jogging-2 Jump KiteSurf
        Lemming Liquor Matrix Mhyang MountainBike Panda RedTeam Rubik Shaking Singer1 Singer2 Skater
        Skater2 Skating1 Skating2-1 Skating2-2 Skiing Soccer Surfer Sylvester Tiger1 Tiger2 Toy
        Trellis Twinnings Woman
    """,
    "out of view": """
        Biker Bird1 Board Box ClifBar DragonBaby Dudek Human6 Ironman Lemming Liquor Panda Suv
        Tiger2
    """,
    "background clutter": """
        Basketball Board Bolt2 Box Car1 Car2 Car24 CarDark ClifBar Couple Coupon Crossing Crowds
        David3 Deer Dudek Football Football1 Human3 Ironman Liquor Matrix Mhyang MotorRolling
        MountainBike Shaking Singer2 Skating1 Soccer Subway Trellis
    """,
    "low resolution": """
        Biker Car1 Deer Ironman MotorRolling Panda RedTeam Surfer Walking2
    """,
}

ATTRIBUTES = tuple(_SEQUENCES)


def attributes_of(name: str) -> tuple[str, ...]:
    return tuple(key for key, names in _SEQUENCES.items() if name.lower() in names.lower().split())
