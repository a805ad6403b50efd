"""What Wu, Lim and Yang (TPAMI 2015) noted of OTB-100's sequences: attributes and occlusions."""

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


# The images, counted from 1, on which the toolkit's initOmit lists forbid a tracker to start.
_HIDDEN = {
    "basketball": "8-27 619-628 639-659",
    "carscale": "155-177 202-225",
    "coke": "7-44 71-78 162-167 183-192 197-201 219-227 250-275",
    "david3": "22-31 78-91 179-193 236-244",
    "doll": "2552-2573 2632-2643 3714-3771",
    "dudek": "204-218 357-372 971-988 1090-1116",
    "faceocc1": "23-75 81-148 168-239 272-325 349-411 437-593 613-783 814-892",
    "faceocc2": "79-90 128-185 247-278 391-520 681-740",
    "football": "58-65 76-84 279-305 319-362",
    "freeman4": (
        "7-8 16-17 25-26 34-38 42-51 61-74 81-82 102-103 116-117 126-130 142-148 "
        "156-168 181-181 184-188 205-207 239-256 268-297"
    ),
    "girl": "421-443 451-469",
    "ironman": "102-114 144-145 156-164",
    "jogging-1": "61-83",
    "jogging-2": "40-63",
    "lemming": "299-379 427-460 552-560",
    "liquor": (
        "383-410 502-510 604-608 723-735 768-779 1181-1187 1236-1238 1286-1289 "
        "1318-1321 1351-1358 1502-1507 1515-1521 1606-1609"
    ),
    "matrix": "36-40",
    "redteam": "1521-1527",
    "skating1": "154-189",
    "soccer": "93-231 350-392",
    "subway": "37-45 52-59 92-101",
    "suv": "28-58 189-241 506-572 669-693 768-792",
    "tiger1": (
        "1-5 9-15 18-29 40-46 56-66 100-113 119-128 134-155 167-186 203-218 226-241 "
        "248-255 288-314 318-322 332-354"
    ),
    "tiger2": "72-76 80-118 124-153 165-190 196-203 207-225 233-276 285-321 325-340 346-365",
    "walking": "81-94",
    "walking2": "188-233 370-378",
    "woman": "106-172 189-247 262-334 356-413 457-525 544-597",
}


def hidden_images(name: str) -> list[range]:
    """The images, counted from 1, on which a sequence's target is too hidden to start on."""
    spans = (span.split("-") for span in _HIDDEN.get(name.lower(), "").split())
    return [range(int(first), int(last) + 1) for first, last in spans]
